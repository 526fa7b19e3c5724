# One evaluation on its own autoscaling cluster. Needs KubeRay 1.6 or later, and kustomization.yaml applied first.
#   kubectl create -f cluster/kuberay/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: omni-mmsi
spec:
  # The cluster starts small, so the job is told the size that it may grow to: the two groups at maxReplicas.
  entrypoint: python /app/jobs/run_eval.py --set cluster.gpus=8 --set cluster.cpus=128
  backoffLimit: 2 # Each retry gets a new cluster and resumes from the output.
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions:
      mode: token # Ray 2.61 does not start without a token. KubeRay makes one and gives it to each pod.
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 300 # Loading the models again costs more than a few idle minutes.
      securityContext: &container-security
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # The driver runs here, and no actor.
      template:
        metadata:
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        spec:
          restartPolicy: Never
          securityContext: &pod-security
            runAsNonRoot: true
            fsGroup: 1000
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          volumes: &volumes
            - name: models
              persistentVolumeClaim: {claimName: omni-mmsi-models}
          containers:
            - name: ray
              image: &image registry.example.com/omni-mmsi:0.1.0
              env: &env
                - {name: HF_HUB_OFFLINE, value: "1"} # models.yaml has fetched them.
              envFrom: &env-from
                - configMapRef: {name: omni-mmsi}
                - secretRef: {name: omni-mmsi, optional: true}
              securityContext: *container-security
              volumeMounts: &mounts
                - {name: models, mountPath: /models}
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: cpu # Decoding.
        replicas: 1
        minReplicas: 1
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            securityContext: *pod-security
            volumes: *volumes
            containers:
              - name: ray
                image: *image
                env: *env
                envFrom: *env-from
                securityContext: *container-security
                volumeMounts: *mounts
                resources:
                  limits: {cpu: "16", memory: 32Gi}
      - groupName: gpu # The model pools. Its nodes need NVIDIA's driver 580 or later.
        replicas: 1
        minReplicas: 1
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            securityContext: *pod-security
            volumes: *volumes
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray
                image: *image
                env: *env
                envFrom: *env-from
                securityContext: *container-security
                volumeMounts: *mounts
                resources:
                  limits: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "1"}
  # KubeRay's own template has no security context, and a `restricted` namespace would reject it.
  submitterPodTemplate:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: *pod-security
      containers:
        - name: ray-job-submitter # KubeRay fills in its command and the token.
          image: *image
          securityContext: *container-security
          resources:
            requests: {cpu: 500m, memory: 200Mi}
            limits: {cpu: "1", memory: 1Gi}
