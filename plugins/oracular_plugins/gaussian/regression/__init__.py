"""The problem `regression`: minimax linear regression, on a random design or a given one."""
