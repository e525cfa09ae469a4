"""The forgetd worker. Start reading at `pipeline.py`."""
