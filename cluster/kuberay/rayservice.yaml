# The server on its own autoscaling cluster. Needs KubeRay 1.6 or later, and kustomization.yaml applied first.
#   kubectl create secret generic omni-mmsi-token --from-literal=token="$(openssl rand -hex 32)"
#   kubectl apply -f cluster/kuberay/rayservice.yaml
#   kubectl port-forward service/omni-mmsi-serve-svc 8000
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: omni-mmsi
spec:
  # The cluster starts small, so the server is told the size that it may grow to: the two groups at maxReplicas.
  serveConfigV2: |
    applications:
      - name: mmsi
        route_prefix: /
        import_path: jobs.serving.ray_service:build
        args:
          set:
            cluster.gpus: 4
            cluster.cpus: 48
            serve.max_requests: 48
  rayClusterConfig:
    rayVersion: 2.61.0
    authOptions:
      mode: token # Ray's own token, for its nodes. Clients send the one in MMSI_TOKEN.
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 300
      securityContext: &container-security
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # Serve's controller runs here, and no model.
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
                # Small replicas share a GPU, and leave the others whole for the reasoner.
                - {name: RAY_SERVE_USE_PACK_SCHEDULING_STRATEGY, value: "1"}
                - name: MMSI_TOKEN # On every pod, since Ray may build the application on any.
                  valueFrom:
                    secretKeyRef: {name: omni-mmsi-token, key: token}
              envFrom: &env-from
                - configMapRef: {name: omni-mmsi}
                - secretRef: {name: omni-mmsi, optional: true}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              securityContext: *container-security
              volumeMounts: &mounts
                - {name: models, mountPath: /models}
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: cpu # Decoding.
        replicas: 1
        minReplicas: 1
        maxReplicas: 2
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
                  limits: {cpu: "8", memory: 32Gi}
      - groupName: gpu # One for the three perception models, and one for each reasoner.
        replicas: 2
        minReplicas: 2
        maxReplicas: 4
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
