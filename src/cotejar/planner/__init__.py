"""The planner: split a mission, analyse each step, synthesise, and let a solver have the last word."""
