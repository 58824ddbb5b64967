"""Constant data, and all that code may know of it.

Code is compiled for the types of its data, so the same model on new data needs no new code. A rule
that needs to know more calls `ask`. Nothing else in a compile may look at the values: the cache
relies on the answers being all that the code owes to them. (A graph with an op of the user's is
never cached whole, so there `settle` may put values in the graph.)

A rule makes new arrays from the data with ordinary ops or with `derive`, and tells the user what it
found with `note`.
"""

from tenfold.data.derived import derive as derive
from tenfold.data.questions import ask as ask
from tenfold.data.questions import note as note
