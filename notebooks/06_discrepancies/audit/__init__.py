"""The paper-versus-code audit."""
