"""The contract suites. They need pytest, so `otelhooks.testing` imports them on first use.

The files in `programs/` are never imported from here. A suite copies them to its folder and runs
them there, since otelhooks would not take code inside its own package for a user's.
"""

import pytest

pytest.register_assert_rewrite(f"{__name__}.agents", f"{__name__}.events")
