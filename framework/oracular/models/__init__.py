"""Turns a user's `Model` into a game. Each layer imports only those before it in this list.

1. `statement`: the `Model`, and its functions, parameter set and loss as checked objects.
2. `laws`: the distribution of the data at any parameter value.
3. `reductions`: maps to a smaller model, whose rule is then lifted back.
4. `grids`: the sample space on nodes, and the tables and rules on those nodes.
5. `certificates`: searches for the worst case, and the two bounds.
6. `typical`: the least mean risk under a ceiling, and maximum likelihood to compare with.
7. `compile`: picks the method, and joins those parts in a game.
"""
