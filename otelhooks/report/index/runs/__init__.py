"""Works out runs, and counts each call once, from a whole trace."""
