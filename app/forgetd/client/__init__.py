"""A typed client for forgetd. It needs no torch.

with Client() as forgetd:
    request = forgetd.wait(forgetd.forget("support-bot", ["Call Ada Quill on 555-0142."]))
"""

from forgetd.client.calls import Client
from forgetd.client.errors import ApiError, ClientError, UnreachableError, WaitTimeoutError
from forgetd.files.samples import Reading

__all__ = ["ApiError", "Client", "ClientError", "Reading", "UnreachableError", "WaitTimeoutError"]
