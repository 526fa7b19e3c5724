# Starts rayjob.yaml every night, then the gate. It fails when either does, so that alerts on failed Jobs cover both.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: omni-mmsi-nightly
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: omni-mmsi-nightly
rules:
  - apiGroups: [ray.io]
    resources: [rayjobs]
    # A server-side apply names its object, so even `create` can be held to this one.
    resourceNames: [omni-mmsi-nightly]
    verbs: [create, patch, get, list, watch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: omni-mmsi-nightly
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: omni-mmsi-nightly}
subjects:
  - {kind: ServiceAccount, name: omni-mmsi-nightly}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: omni-mmsi-nightly
spec:
  # Just after `{date}` changes in the pods, so that a retry later that day resumes the same output.
  schedule: "15 0 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 21600
  jobTemplate:
    spec:
      backoffLimit: 0 # The RayJob has its own retries.
      template:
        spec:
          serviceAccountName: omni-mmsi-nightly
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile: {type: RuntimeDefault}
          # kubectl's image has no shell, so each step is a container.
          initContainers:
            - &kubectl
              name: remove-last-night
              image: registry.k8s.io/kubectl:v1.34.3
              args: [delete, rayjob/omni-mmsi-nightly, --ignore-not-found, --timeout=10m]
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              resources:
                requests: {cpu: 50m, memory: 64Mi}
                limits: {memory: 256Mi}
              volumeMounts:
                - {name: manifests, mountPath: /manifests/rayjob.yaml, subPath: rayjob.yaml}
                - {name: manifests, mountPath: /manifests/kustomization.yaml, subPath: kustomization.yaml}
            - <<: *kubectl
              name: start
              args: [apply, --server-side, --kustomize, /manifests]
            - <<: *kubectl
              name: wait
              args: [wait, rayjob/omni-mmsi-nightly, "--for=jsonpath={.status.endTime}", --timeout=23h]
            - <<: *kubectl
              name: check
              args: [wait, rayjob/omni-mmsi-nightly, "--for=jsonpath={.status.jobStatus}=SUCCEEDED", --timeout=10s]
          containers:
            - name: gate
              image: registry.example.com/omni-mmsi:0.1.0
              command: [mmsi, compare, $(MMSI_RUNS)]
              args: [--gate, --baseline=$(MMSI_BASELINE), --min-accuracy=$(MMSI_MIN_ACCURACY), --max-age=2d]
              envFrom:
                - configMapRef: {name: omni-mmsi}
                - secretRef: {name: omni-mmsi, optional: true}
              securityContext:
                runAsUser: 1000
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              resources:
                requests: {cpu: 500m, memory: 1Gi}
                limits: {memory: 4Gi}
          volumes:
            - name: manifests
              configMap: {name: omni-mmsi-nightly}
---
# A night that never starts runs no gate either, so the age of the newest run is also checked apart from it.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: omni-mmsi-age
spec:
  schedule: "0 12 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Replace
  jobTemplate:
    spec:
      backoffLimit: 1
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: age
              image: registry.example.com/omni-mmsi:0.1.0
              command: [mmsi, compare, $(MMSI_RUNS)]
              args: [--max-age=2d]
              envFrom:
                - configMapRef: {name: omni-mmsi}
                - secretRef: {name: omni-mmsi, optional: true}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              resources:
                requests: {cpu: 500m, memory: 1Gi}
                limits: {memory: 4Gi}
