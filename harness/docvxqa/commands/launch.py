"""torchrun without its own traceback. A process that fails has already said why."""

import logging
import sys

from torch.distributed.elastic.multiprocessing import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
from torch.distributed.run import parse_args, run


def main() -> None:
    logging.disable(logging.ERROR)
    try:
        run(parse_args(sys.argv[1:]))
    except ChildFailedError as error:
        _, first = error.get_first_failure()
        sys.exit(f"docvxqa: a process was killed by {first.signal_name()}." if first.exitcode < 0 else 1)
    except SignalException:
        sys.exit("docvxqa: stopped. Run the same command to continue.")


if __name__ == "__main__":
    main()
