package suite

import (
	"encoding/json"
	"fmt"
	"testing"

	"sigs.k8s.io/gateway-api/conformance"
	"sigs.k8s.io/gateway-api/conformance/tests"
	"sigs.k8s.io/gateway-api/conformance/utils/suite"
	"sigs.k8s.io/gateway-api/pkg/features"
)

// TestConformance runs Gateway API's suite as it is. It first prints which features each test needs and which make up
// the profile, so that results.ts can tell from the log what should have run.
func TestConformance(t *testing.T) {
	needs := map[string][]features.FeatureName{}
	for _, test := range tests.ConformanceTests {
		needs[test.ShortName] = test.Features
	}
	catalog, err := json.Marshal(map[string]any{
		"core":     suite.GatewayHTTPConformanceProfile.CoreFeatures.UnsortedList(),
		"extended": suite.GatewayHTTPConformanceProfile.ExtendedFeatures.UnsortedList(),
		"needs":    needs,
	})
	if err != nil {
		t.Fatal(err)
	}
	fmt.Printf("Catalog: %s\n", catalog)

	conformance.RunConformance(t)
}
