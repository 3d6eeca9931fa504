"""What to ask the compiler about an edited declaration. Both trees get the same questions."""
