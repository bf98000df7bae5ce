"""One module for each verb, which the command line, the Python API, the flows and the pages all call.

Each has a `Request`, `plan(request)` that checks it and starts nothing, and `run(plan, executor, observer)`.
"""
