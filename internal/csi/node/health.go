package node

import (
	"context"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/protobuf/encoding/protowire"
)

// CSI 1.13 replaced the volume condition with NodeGetVolumeHealth, but kubelets built before it know only the condition.
// These are its numbers on the wire, which the specification keeps reserved.
const (
	volumeConditionCapability spec.NodeServiceCapability_RPC_Type = 4

	conditionField protowire.Number = 2
	abnormalField  protowire.Number = 1
	messageField   protowire.Number = 2
)

// healthProblem is what is wrong with a staged volume.
type healthProblem struct {
	severity        spec.VolumeHealthErrorType
	reason, message string
}

func inaccessible(reason, message string) *healthProblem {
	return &healthProblem{spec.VolumeHealthErrorType_INACCESSIBLE, reason, message}
}

// NodeGetVolumeHealth tells what is wrong with a staged volume, if anything.
func (s *Server) NodeGetVolumeHealth(ctx context.Context, request *spec.NodeGetVolumeHealthRequest) (*spec.NodeGetVolumeHealthResponse, error) {
	r, err := s.staged(request.GetVolumeId())
	if err != nil {
		return nil, err
	}
	health := &spec.VolumeHealth{VolumeId: r.Volume}
	if _, p := s.measure(ctx, r); p != nil {
		health.HealthStatuses = []*spec.VolumeHealth_VolumeHealthEntry{{Status: p.severity, Reason: p.reason, Message: p.message}}
	}
	return &spec.NodeGetVolumeHealthResponse{VolumeHealth: health}, nil
}

func setCondition(response *spec.NodeGetVolumeStatsResponse, p *healthProblem) {
	message := "the volume is healthy"
	if p != nil {
		message = p.message
	}
	condition := protowire.AppendTag(nil, abnormalField, protowire.VarintType)
	condition = protowire.AppendVarint(condition, protowire.EncodeBool(p != nil))
	condition = protowire.AppendTag(condition, messageField, protowire.BytesType)
	condition = protowire.AppendString(condition, message)
	response.ProtoReflect().SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, conditionField, protowire.BytesType), condition))
}
