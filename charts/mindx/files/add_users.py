"""Gives the steps and the people who browse logins of their own, so that neither is the admin."""

import os

from mlflow.server.auth.config import read_auth_config
from mlflow.server.auth.sqlalchemy_store import SqlAlchemyStore

users = SqlAlchemyStore()
users.init_db(read_auth_config().database_uri)
for name in ("steps", "viewer"):
    password = os.environ[f"{name.upper()}_PASSWORD"]
    if users.has_user(name):
        users.update_user(name, password=password)
    else:
        users.create_user(name, password)
