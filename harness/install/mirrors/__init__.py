"""Read the user's settings for one tool each, and give a job what a build may have of them.

That is each mirror by way of the relay, the proxies and the certificates. Nothing is copied as it
is: a setting that is not named here does not reach a build, since it might hold a login.
"""
