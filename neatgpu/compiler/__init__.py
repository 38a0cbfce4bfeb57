"""Plain Python to one typed intermediate form, and from there to CUDA C++, CPU vector code and array code."""
