"""The local services that a flow needs."""
