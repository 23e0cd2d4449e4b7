//go:build e2e

package framework

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// LocalPVDriver is the name of the CSI driver of OpenEBS ZFS-LocalPV.
const LocalPVDriver = "zfs.csi.openebs.io"

// localPVManifest takes a name for its namespace and rights, the server, the driver's socket directory and two images.
const localPVManifest = `apiVersion: v1
kind: Namespace
metadata: {name: %[1]s}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: driver, namespace: %[1]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: driver, namespace: %[1]s}]
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: zfs.csi.openebs.io}
spec: {attachRequired: false, fsGroupPolicy: File}
---
apiVersion: v1
kind: Pod
metadata: {name: sidecars, namespace: %[1]s}
spec:
  nodeName: %[2]s
  hostNetwork: true
  serviceAccountName: driver
  terminationGracePeriodSeconds: 5
  volumes:
    - {name: sockets, hostPath: {path: %[3]s}}
    - {name: registration, hostPath: {path: /var/lib/kubelet/plugins_registry}}
  containers:
    - name: provisioner
      image: %[4]s
      args: [--csi-address=/csi/controller.sock, --strict-topology, --timeout=5m, --kube-api-qps=200, --kube-api-burst=400]
      volumeMounts: [{name: sockets, mountPath: /csi}]
    - name: registrar
      image: %[5]s
      args: [--csi-address=/csi/agent.sock, --kubelet-registration-path=%[3]s/agent.sock, --timeout=1m]
      volumeMounts: [{name: sockets, mountPath: /csi}, {name: registration, mountPath: /registration}]
`

// localPVCRD stands in for one of the driver's own, and takes any object.
const localPVCRD = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.zfs.openebs.io}
spec:
  group: zfs.openebs.io
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// StartLocalPV runs that driver on the server's host, where zfs is, with the chart's sidecars in a pod.
func StartLocalPV(t testing.TB, binary string) {
	t.Helper()
	name, program := Unique("localpv"), Server.Upload(t, binary)
	dir := filepath.Dir(program)
	image := func(workload, container string) string {
		return Kubectl(t, "get", "--namespace", Namespace, workload, `--output=jsonpath={.spec.template.spec.containers[?(@.name=="`+container+`")].image}`)
	}
	manifest := fmt.Sprintf(localPVManifest, name, Server, dir,
		image("deployment/zfs-operator-manager", "provisioner"), image("daemonset/zfs-operator-csi-node", "registrar"))
	for _, kind := range []string{"ZFSVolume", "ZFSSnapshot", "ZFSBackup", "ZFSRestore", "ZFSNode"} {
		manifest += fmt.Sprintf(localPVCRD, kind, strings.ToLower(kind))
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(Server.Try("tail -n 30 %s/*.log", dir))
		}
		_, err := TryKubectl(manifest, "delete", "--filename=-", "--ignore-not-found", "--timeout=3m")
		assert.NoError(t, err)
		Kubectl(t, "label", "node", string(Server), "openebs.io/nodeid-", "openebs.io/nodename-")
	})
	require.NoError(t, TryApply(manifest))

	// The driver takes only in-cluster credentials. It registers only if it has a version, which it looks for in GOPATH.
	const credentials = "/run/secrets/kubernetes.io/serviceaccount"
	Server.Later(t, "rm -f %[1]s/token %[1]s/ca.crt", credentials)
	Server.Sh(t, `mkdir -p %[1]s %[2]s; cp /etc/kubernetes/ca.crt %[1]s; printf %%s %[3]s >%[1]s/token; echo 0.0.0-lab >%[2]s/VERSION`,
		credentials, dir+"/src/github.com/openebs/zfs-localpv", Kubectl(t, "create", "token", "driver", "--namespace", name, "--duration=4h"))
	apiServer := Kubectl(t, "get", "service", "kubernetes", "--namespace=default", "--output=jsonpath={.spec.clusterIP}")
	for plugin, role := range map[string]string{"controller": "OPENEBS_CONTROLLER_DRIVER", "agent": "OPENEBS_NODE_DRIVER"} {
		Server.Background(t, fmt.Sprintf(`export KUBERNETES_SERVICE_HOST=%[1]s KUBERNETES_SERVICE_PORT=443 GOPATH=%[2]s
			export OPENEBS_IO_ENABLE_ANALYTICS=false OPENEBS_NAMESPACE=%[3]s OPENEBS_NODE_NAME=%[4]s %[5]s=%[6]s
			exec timeout --kill-after=5 4h %[7]s --nodename=%[4]s --plugin=%[6]s --endpoint=unix://%[2]s/%[6]s.sock >%[2]s/%[6]s.log 2>&1`,
			apiServer, dir, name, Server, role, plugin, program))
	}
	// Its PersistentVolumes go before its datasets do.
	t.Cleanup(func() {
		Kubectl(t, "delete", "zfsvolumes", "--all", "--namespace", name, "--timeout=4m")
	})
	awaitDriver(t, LocalPVDriver, Server)
}
