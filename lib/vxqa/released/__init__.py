"""The released code's quirks, written from a description of its behaviour.

Each function replaces a clean one, and its docstring starts with the id of its switch.
"""
