"""Work that is seldom done. It is imported where it is called, and the main loop unloads it.

Code costs a board twice its size in RAM for as long as it is loaded. Nothing that stops an output
may be here.
"""
