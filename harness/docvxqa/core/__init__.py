"""What every layer speaks of: questions, grids, readers, settings and errors."""
