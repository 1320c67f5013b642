"""Runs commands inside a sandbox, in the folder where it was started. Needs only Python 3.9 or newer.

HYDRANT_RUNNER holds its settings as JSON: `secret`, `idle` (seconds), and either `port` or `fd`, a socket
that already listens. A connection carries two requests:

    POST /hello  a nonce; answered with proof of the secret and a challenge
    POST /call   a JSON object with an `op`, signed together with the challenge

Neither commands, their secrets nor their output are ever logged.
"""
