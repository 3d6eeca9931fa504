"""The formats of `report`. Each is a module here with a function `render`."""
