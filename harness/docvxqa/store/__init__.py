"""Files: written whole, versioned, named after what made them, and shared between processes."""
