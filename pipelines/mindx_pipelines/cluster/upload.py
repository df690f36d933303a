"""Puts a user's model in a cluster's store."""

import os

from mindx.errors import InputError
from mindx.files import is_s3
from mindx.steps.store import open_store
from mindx_pipelines.cluster.settings import Cluster
from mindx_pipelines.model_files import uploads_of
from mindx_pipelines.study import Study

_ENDPOINTS = {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"}


def upload_model(study: Study, cluster: Cluster) -> int:
    """Returns the number of files."""
    if not (uploads := uploads_of(study)):
        return 0
    if not cluster.store or not is_s3(cluster.store):
        raise InputError("The model's files go to the store, so it must be an s3:// prefix.")
    # On AWS, a bucket of the same name could be anyone's.
    if _ENDPOINTS & set(cluster.env) and not any(map(os.environ.get, _ENDPOINTS)):
        raise InputError(
            "The model's files go to the cluster's own S3 server. "
            "Set AWS_ENDPOINT_URL_S3 to its address from here, such as a port-forward."
        )
    store = open_store(cluster.store)
    for upload in uploads:
        upload.put(store)
    return sum(len(upload.files) for upload in uploads)
