"""One person's own road costs, from their answers and their tracks. `person.Tastes` is the way in.

The questions follow the idea of rich queries: a comparison of two routes, and then follow-ups
about that comparison. docs/questions.md has the model.
"""
