"""The driver, which starts a run, changes its membership and writes its folder."""
