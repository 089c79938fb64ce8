# One run on a cluster of its own, with KubeRay 1.7. Push the image of deploy/Dockerfile to a
# registry that your cluster can read, put its name in the three `image` lines, and apply this file.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: comity-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: comity-run
spec:
  # The entry point runs on the head, which has the volume. A retry goes on from the checkpoint.
  entrypoint: >-
    sh -c 'if [ -e /runs/first/run.json ]; then comity resume /runs/first;
    else comity run mechanisms --placement packed --out /runs/first; fi'
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  submitterPodTemplate:
    metadata:
      labels: &labels
        app.kubernetes.io/part-of: comity
    spec:
      restartPolicy: Never
      containers:
        - name: submitter
          image: comity:0.2.0
  rayClusterSpec:
    # KubeRay makes a token only if both of these are written out. Give the image's version.
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        metadata: &pod
          labels: *labels
          annotations:
            ray.io/overwrite-container-cmd: "true"
        spec:
          securityContext:
            runAsNonRoot: true
            fsGroup: 1000
          containers:
            - name: head
              image: comity:0.2.0
              command: [start-ray.sh, kuberay]
              resources: &resources
                requests: {cpu: "2", memory: 4Gi}
                limits: {cpu: "2", memory: 4Gi}
              volumeMounts:
                - name: runs
                  mountPath: /runs
          volumes:
            - name: runs
              persistentVolumeClaim:
                claimName: comity-runs
    workerGroupSpecs:
      # The packed placement starts a host for each CPU in these pods' limits.
      - groupName: workers
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          metadata: *pod
          spec:
            securityContext:
              runAsNonRoot: true
            containers:
              - name: worker
                image: comity:0.2.0
                command: [start-ray.sh, kuberay]
                resources: *resources
---
# Only comity's own pods may connect, and the operator to the job API, which needs the token.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: comity
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/part-of: comity
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/part-of: comity
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              app.kubernetes.io/component: kuberay-operator
      ports:
        - port: 8265
