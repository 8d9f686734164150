"""Readers: the question-answering models that are explained."""
