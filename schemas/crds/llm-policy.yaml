apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: llmpolicies.envoy-backends.dev
  labels: { gateway.networking.k8s.io/policy: Direct }
spec:
  group: envoy-backends.dev
  scope: Namespaced
  names: { kind: LLMPolicy, plural: llmpolicies }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Accepted, type: string, jsonPath: ".status.ancestors[*].conditions[?(@.type=='Accepted')].status" }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Settings for LLM traffic that kgateway's own kinds cannot hold.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [targetRefs]
              properties:
                targetRefs:
                  description: The objects of this namespace that the policy applies to.
                  type: array
                  minItems: 1
                  maxItems: 16
                  items:
                    type: object
                    required: [group, kind, name]
                    properties:
                      group: &group { type: string, maxLength: 253 }
                      kind: &kind { type: string, minLength: 1, maxLength: 63 }
                      name: &name { type: string, minLength: 1, maxLength: 253 }
                      sectionName: *name
                formats:
                  description: What the servers of an AI Backend or a pool speak. Any other chat request is converted.
                  type: array
                  minItems: 1
                  maxItems: 4
                  x-kubernetes-list-type: set
                  items: { type: string, enum: [OpenAIChat, OpenAIResponses, AnthropicMessages, Gemini] }
                failover:
                  description: When a request to an AI Backend or a pool moves on.
                  type: object
                  properties:
                    attemptTimeout:
                      description: How long a server may take to begin its reply, such as 45s. 0s means any time.
                      type: string
                      pattern: "^([0-9]{1,5}(h|m|s|ms)){1,4}$"
                    statusCodes:
                      description: The statuses that count as a failure, beside 429 and 5xx.
                      type: array
                      maxItems: 16
                      x-kubernetes-list-type: set
                      items: { type: integer, minimum: 400, maximum: 499 }
                    fallbackRef:
                      description: The AI Backend that takes a pool's requests when its Pods are absent, full or failing.
                      type: object
                      required: [name]
                      properties:
                        group: { type: string, enum: [gateway.kgateway.dev], default: gateway.kgateway.dev }
                        kind: { type: string, enum: [Backend], default: Backend }
                        name: *name
                identity:
                  description: Has an AI Backend use the gateway's own cloud identity in place of a token.
                  type: string
                  enum: [Gateway]
                queue:
                  description: Has a pool's picker hold requests while every Pod is full, and share the room fairly.
                  type: object
                  properties:
                    maxWait:
                      description: How long a request may wait, at most 10m.
                      type: string
                      pattern: "^([0-9]{1,5}(h|m|s|ms)){1,4}$"
                      default: 30s
                    maxRequests:
                      description: How many requests may wait in each replica of the picker.
                      type: integer
                      minimum: 1
                      maximum: 10000
                      default: 1000
                    maxBytes:
                      description: How many bytes their bodies may have in all.
                      type: integer
                      format: int64
                      minimum: 1
                      maximum: 68719476736
                      default: 67108864
                tokenBudgets:
                  description: How many tokens the requests of an HTTPRoute or a Gateway may take. Each target has its own counters.
                  type: array
                  minItems: 1
                  maxItems: 16
                  items:
                    type: object
                    required: [tokens, window]
                    properties:
                      tokens:
                        description: Input and output together.
                        type: integer
                        format: int64
                        minimum: 1
                        maximum: 1000000000000000
                      window:
                        description: How long after its first charge the budget is renewed, such as 1m, 24h or 30d.
                        type: string
                        pattern: "^([0-9]{1,5}(d|h|m|s)){1,4}$"
                      per:
                        description: Consumer gives each client that a guard has named a budget. Target gives one to all.
                        type: string
                        enum: [Consumer, Target]
                        default: Consumer
                      onStoreFailure:
                        description: Whether requests pass or get 503 while the shared store of counters is down.
                        type: string
                        enum: [Allow, Refuse]
                        default: Allow
            status:
              type: object
              required: [ancestors]
              properties:
                ancestors:
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    required: [ancestorRef, conditions, controllerName]
                    properties:
                      ancestorRef:
                        type: object
                        required: [name]
                        properties:
                          group: { <<: *group, default: gateway.networking.k8s.io }
                          kind: { <<: *kind, default: Gateway }
                          namespace: *name
                          name: *name
                          sectionName: *name
                          port: { type: integer, format: int32 }
                      controllerName: *name
                      conditions:
                        type: array
                        maxItems: 8
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys: [type]
                        items:
                          type: object
                          required: [type, status, reason, message, lastTransitionTime]
                          properties:
                            type: { type: string, maxLength: 316 }
                            status: { type: string, enum: ["True", "False", Unknown] }
                            reason: { type: string, maxLength: 1024 }
                            message: { type: string, maxLength: 32768 }
                            lastTransitionTime: { type: string, format: date-time }
                            observedGeneration: { type: integer, format: int64, minimum: 0 }
