package agenttest

const Shared = "nfs: {clients: [{network: 192.0.2.0/24}]}"

const Deletes = "deletionPolicy: Delete, "

const (
	Initiator = "iqn.2026-01.org.example:client"
	Admits    = "initiators: [" + Initiator + "], "
	Volume    = "volume: {size: 1M}"
)
