"""What the trainer does besides its stages. Each module here is run in a loop of its own.

A module has `PAUSE_SECONDS` and `async def run(database, leases)`, where `leases` holds this
trainer's by experiment. It returns True to be run again at once.
"""
