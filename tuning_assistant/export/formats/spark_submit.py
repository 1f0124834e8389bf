"""A spark-submit command, for an application that does not start in a notebook."""

import shlex

from tuning_assistant.export.formats import export_format
from tuning_assistant.export.launch import DEPLOY_MODE, MASTER, heading, launch
from tuning_assistant.model.containers import in_cluster_mode
from tuning_assistant.model.prediction import Prediction


@export_format("spark-submit", label="spark-submit", file_name="spark-submit.sh")
def spark_submit_line(prediction: Prediction) -> str:
    snapshot, settings, planned = prediction.snapshot, prediction.settings, launch(prediction).for_command_line()
    is_elsewhere = prediction.changes.get(MASTER) or snapshot.is_serverless
    is_elsewhere = is_elsewhere or (settings.text(MASTER) or "").startswith(("k8s:", "spark:", "mesos:"))
    master = planned.conf.get(MASTER) or ("YOUR_MASTER" if is_elsewhere else "yarn")
    options = [f"--master {shlex.quote(master)}"]
    if in_cluster_mode(settings):
        options.append("--deploy-mode cluster")
    elif DEPLOY_MODE in prediction.changes:  # spark-defaults.conf may say otherwise
        options.append("--deploy-mode client")
    elif snapshot.source == "application" and not settings.is_set(DEPLOY_MODE):  # its settings could not be read
        options.append("--deploy-mode YOUR_DEPLOY_MODE")
    options += [
        f"--conf {shlex.quote(f'{key}={value}')}"
        for key, value in planned.conf.items()
        if key not in (MASTER, DEPLOY_MODE)
    ]
    command = " \\\n  ".join(["spark-submit", *options, "YOUR_APPLICATION"])
    return "\n".join([*heading(prediction, planned.notes), command]) + "\n"
