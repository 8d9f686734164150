"""What the released code does differently, written from a description of its behaviour.

Each function has the signature of the clean one that it replaces, and its docstring starts with the switch's id.
"""
