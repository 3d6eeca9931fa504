"""What libclang reports of a tree, and the symbol table built from it."""
