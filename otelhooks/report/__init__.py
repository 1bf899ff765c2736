"""From a recording to answers.

`reading` turns files into typed items, `index` keeps those in SQLite, `views` add them up, `pages`
lay them out, and `render` writes that as HTML or text.
"""
