# kubectl apply -k cluster/kuberay
# Installs the settings, the model volume with the job that fills it, and the nightly schedule.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - models.yaml
  - nightly.yaml
generatorOptions:
  disableNameSuffixHash: true # rayjob.yaml is applied apart from these, and finds them by name.
configMapGenerator:
  # The environment of every pod. Credentials go in the optional Secret of the same name, such as
  #   kubectl create secret generic omni-mmsi --from-env-file=aws.env
  # or come from the pods' cloud identity. Add AWS_ENDPOINT_URL here for a store other than AWS's.
  - name: omni-mmsi
    literals:
      - MMSI_CORPUS=s3://example-bucket/corpus
      - MMSI_OUTPUT=s3://example-bucket/runs/{date}
      - MMSI_PROFILE=paper
      # The gate: the folder of the dated runs, a run that you trust (empty: the night before), and a floor in percent.
      - MMSI_RUNS=s3://example-bucket/runs
      - MMSI_BASELINE=s3://example-bucket/baseline
      - MMSI_MIN_ACCURACY=30
      - AWS_DEFAULT_REGION=us-east-1
  - name: omni-mmsi-nightly
    files:
      - rayjob.yaml
      - kustomization.yaml=nightly-name.yaml
