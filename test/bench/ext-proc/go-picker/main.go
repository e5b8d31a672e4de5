// A picker written the usual way in Go, as a baseline: it decodes the body into a map, replaces the model, encodes it
// and names a fixed endpoint. It neither scrapes nor schedules.
//
// Usage: go-picker SOCKET ENDPOINT MODEL. It prints its CPU time once it listens, and again for each line of input.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"strconv"
	"syscall"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	extproc "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/structpb"
)

const destination = "x-gateway-destination-endpoint"

type picker struct {
	extproc.UnimplementedExternalProcessorServer
	endpoint, model string
}

func (p *picker) Process(stream extproc.ExternalProcessor_ProcessServer) error {
	for {
		request, err := stream.Recv()
		if err != nil {
			return nil // Envoy has ended the stream.
		}
		response := &extproc.ProcessingResponse{
			Response: &extproc.ProcessingResponse_RequestHeaders{RequestHeaders: &extproc.HeadersResponse{}},
		}
		if request.GetResponseHeaders() != nil {
			response.Response = &extproc.ProcessingResponse_ResponseHeaders{ResponseHeaders: &extproc.HeadersResponse{}}
		}
		if body := request.GetRequestBody(); body != nil {
			if response, err = p.pick(body.Body); err != nil {
				return err
			}
		}
		if err := stream.Send(response); err != nil {
			return err
		}
	}
}

func (p *picker) pick(body []byte) (*extproc.ProcessingResponse, error) {
	var fields map[string]any
	if err := json.Unmarshal(body, &fields); err != nil {
		return nil, err
	}
	fields["model"] = p.model
	body, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	metadata, err := structpb.NewStruct(map[string]any{"envoy.lb": map[string]any{destination: p.endpoint}})
	headers := []*core.HeaderValueOption{header(destination, p.endpoint), header("content-length", strconv.Itoa(len(body)))}
	return &extproc.ProcessingResponse{
		Response: &extproc.ProcessingResponse_RequestBody{RequestBody: &extproc.BodyResponse{
			Response: &extproc.CommonResponse{
				HeaderMutation: &extproc.HeaderMutation{SetHeaders: headers},
				BodyMutation:   &extproc.BodyMutation{Mutation: &extproc.BodyMutation_Body{Body: body}},
			},
		}},
		DynamicMetadata: metadata,
	}, err
}

func header(key, value string) *core.HeaderValueOption {
	return &core.HeaderValueOption{
		Header:       &core.HeaderValue{Key: key, RawValue: []byte(value)},
		AppendAction: core.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
	}
}

func printUsage() {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("{\"cpuMicros\":%d}\n", (usage.Utime.Nano()+usage.Stime.Nano())/1000)
}

func main() {
	listener, err := net.Listen("unix", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	extproc.RegisterExternalProcessorServer(server, &picker{endpoint: os.Args[2], model: os.Args[3]})
	go func() { log.Fatal(server.Serve(listener)) }()
	printUsage()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		printUsage()
	}
}
