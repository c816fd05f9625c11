"""The live page of `tuner ui`: a Flask application that extends the report's templates and charts.

Each screen is rendered whole on the server. `static/refresh.js` fetches it again every two seconds
and changes only what differs, and the address holds the reader's sorting, filters and selection.
"""
