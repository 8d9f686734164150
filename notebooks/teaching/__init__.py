"""The widgets of the lesson and of the own-page notebook. Each callback is a plain function that returns a `View`."""
