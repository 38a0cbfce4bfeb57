"""MuJoCo robots as tasks: the twins of Gymnasium's, and users' own."""
