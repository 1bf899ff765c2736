"""`patch_bus`: timing the subscribers of a bus that we have never seen.

Such a bus calls its subscribers straight from a list, with no function in between to wrap. So while
it publishes, that list is swapped for a view of it. The publishing code finds timed stand-ins in
the view, all other code finds the real subscribers, and the list never holds anything else.
"""
