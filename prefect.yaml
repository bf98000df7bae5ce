# `seqsed up` makes these deployments. On another server: prefect deploy --all
name: seqsed

# The flows come from the installed package. Relative paths start where the worker was started.
pull:
  - seqsed.environment.enter_worker_folder: {}

definitions:
  work_pool: &work_pool
    name: seqsed
    job_variables:
      env:
        DO_NOT_TRACK: "1"
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"

deployments:
  - {name: default, entrypoint: seqsed.flows.pipeline.pipeline, work_pool: *work_pool}
  - {name: default, entrypoint: seqsed.flows.compare.compare, work_pool: *work_pool}
  - {name: default, entrypoint: seqsed.flows.detect.detect, work_pool: *work_pool}
  - {name: default, entrypoint: seqsed.flows.retrain.retrain, work_pool: *work_pool}
