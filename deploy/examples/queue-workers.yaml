# Workers as processes on the server's host: one for every 20 jobs, and none when the queue is empty.
name: workers
provider:
  process:
    command: [/opt/jobs/worker]
    dir: /opt/jobs
metrics:
  queries:
    jobs_waiting:
      prometheus: {url: "http://localhost:9090", query: "sum(jobs_waiting)"}
drain: {timeoutSec: 1800}
autoscalingPolicy:
  minNumReplicas: 0
  maxNumReplicas: 16
  customMetricUtilizations:
    - {metric: jobs_waiting, singleInstanceAssignment: 20}
