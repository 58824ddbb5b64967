"""What the sampler tells the user goes to PyMC's log, where the user looks already."""

import logging

log = logging.getLogger("pymc.tenfold")
