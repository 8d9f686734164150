from docvxqa.cli import main

main()
