"""The one reader of C++ text: tokens, brackets, directives, includes and the outline. It needs no compiler."""
