# An autoscaling cluster of EC2 machines, for Ray's launcher (which needs boto3 where you run it).
# First put the id that this prints, for your region, in ImageId:
#   aws ssm get-parameter --query Parameter.Value --output text \
#       --name /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
#   ray up cluster/aws.yaml
#   ray exec cluster/aws.yaml 'mmsi doctor s3://BUCKET/corpus --output s3://BUCKET/runs --profile paper'
#   ray exec cluster/aws.yaml 'python /app/jobs/run_eval.py s3://BUCKET/corpus --output s3://BUCKET/runs/first \
#       --profile paper --set cluster.gpus=8 --set cluster.cpus=128'
#   ray down cluster/aws.yaml
# The two sizes are those of the workers at max_workers. Running the job again resumes it.
cluster_name: omni-mmsi
max_workers: 12
idle_timeout_minutes: 5
auth_mode: token # `ray up` copies your token to each node.

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: registry.example.com/omni-mmsi:0.1.0 # For a private registry, log in under initialization_commands.
  container_name: omni-mmsi
  run_options:
    - --ulimit nofile=65536:65536
    # Ray adds only --runtime=nvidia, which passes in no GPU without this. It is not in the image, where it would
    # show a Kubernetes pod the GPUs that it did not ask for.
    - --env NVIDIA_VISIBLE_DEVICES=all

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # The driver runs here, and no actor.
    node_config:
      InstanceType: m6i.xlarge
      # Needs Docker, NVIDIA's container toolkit and driver 580 or later. Ray's default image is too old for CUDA 13.
      ImageId: &image ami-REPLACE-ME
      # Needs the bucket, EC2 and iam:PassRole for the workers' role.
      IamInstanceProfile: {Name: omni-mmsi-head}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 256, VolumeType: gp3, Encrypted: true}
  cpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 16}
    node_config:
      InstanceType: c6i.4xlarge
      ImageId: *image
      InstanceMarketOptions: {MarketType: spot} # A lost node costs only the work that it held.
      IamInstanceProfile: &worker-role {Name: omni-mmsi-worker} # Needs the bucket alone.
      BlockDeviceMappings: *disk
  gpu:
    min_workers: 1
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6e.2xlarge # One L40S, 48 GB.
      ImageId: *image
      IamInstanceProfile: *worker-role
      BlockDeviceMappings: *disk

# The image holds Ray. Left out, this key would default to installing a nightly build.
setup_commands: []
head_setup_commands:
  # The autoscaler's client, at the version of the botocore that s3fs brought.
  - pip install --user "boto3==$(python -c 'import botocore; print(botocore.__version__)')"

# `ray stop` reaches no further than this cluster's own container.
head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
