# The part of Gateway API that we read, with its defaults, limits and rules. Where its releases or channels differ,
# the more lenient one holds. Fields that we do not read are opaque: any value passes, and a misspelt name does not.
# One List holds them all, since a YAML anchor reaches no further than its document.
apiVersion: v1
kind: List
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: gatewayclasses.gateway.networking.k8s.io
      annotations: &annotations { api-approved.kubernetes.io: "unapproved, a compact form of the upstream API" }
    spec:
      group: gateway.networking.k8s.io
      scope: Cluster
      names: { kind: GatewayClass, plural: gatewayclasses, shortNames: [gc] }
      versions:
        - name: v1
          served: true
          storage: true
          subresources: &subresources { status: {} }
          schema: &gatewayClass
            openAPIV3Schema:
              type: object
              required: [spec]
              properties:
                spec:
                  type: object
                  required: [controllerName]
                  properties:
                    controllerName:
                      <<: &controllerName
                        type: string
                        minLength: 1
                        maxLength: 253
                        pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[A-Za-z0-9\/\-._~%!$&''()*+,;=:]+$'
                      x-kubernetes-validations: [{ rule: self == oldSelf, message: controllerName is immutable }]
                    description: { type: string, maxLength: 64 }
                    parametersRef: &opaque { type: object, x-kubernetes-preserve-unknown-fields: true }
                status:
                  <<: *opaque
                  properties:
                    conditions: &conditions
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
                          reason: { type: string, maxLength: 1024, pattern: "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$" }
                          message: { type: string, maxLength: 32768 }
                          lastTransitionTime: { type: string, format: date-time }
                          observedGeneration: { type: integer, format: int64, minimum: 0 }
        - { name: v1beta1, served: true, storage: false, subresources: *subresources, schema: *gatewayClass }

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: { name: gateways.gateway.networking.k8s.io, annotations: *annotations }
    spec:
      group: gateway.networking.k8s.io
      scope: Namespaced
      names: { kind: Gateway, plural: gateways, shortNames: [gtw] }
      versions:
        - name: v1
          served: true
          storage: true
          subresources: *subresources
          schema: &gateway
            openAPIV3Schema:
              type: object
              required: [spec]
              properties:
                spec:
                  type: object
                  required: [gatewayClassName, listeners]
                  properties:
                    gatewayClassName: &name { type: string, minLength: 1, maxLength: 253 }
                    listeners:
                      type: array
                      minItems: 1
                      maxItems: 64
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      x-kubernetes-validations:
                        - rule: self.all(l, !has(l.tls) || !(l.protocol in ['HTTP', 'TCP', 'UDP']))
                          message: a listener for HTTP, TCP or UDP takes no tls
                        - rule: self.all(l, l.protocol != 'HTTPS' || !has(l.tls) || l.tls.mode == 'Terminate')
                          message: a listener for HTTPS needs the tls mode Terminate
                        - rule: self.all(l, l.protocol != 'TLS' || has(l.tls))
                          message: a listener for TLS needs tls
                        - rule: self.all(l, !has(l.hostname) || !(l.protocol in ['TCP', 'UDP']))
                          message: a listener for TCP or UDP takes no hostname
                        - rule: >-
                            self.all(a, self.exists_one(b, a.port == b.port && a.protocol == b.protocol &&
                            has(a.hostname) == has(b.hostname) && (!has(a.hostname) || a.hostname == b.hostname)))
                          message: listeners must differ in port, protocol or hostname
                      items:
                        type: object
                        required: [name, port, protocol]
                        properties:
                          name: &dnsName
                            <<: *name
                            pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
                          hostname: &hostname
                            <<: *name
                            pattern: '^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
                          port: &port { type: integer, format: int32, minimum: 1, maximum: 65535 }
                          protocol:
                            type: string
                            minLength: 1
                            maxLength: 255
                            pattern: '^[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?$|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[A-Za-z0-9]+$'
                          tls:
                            type: object
                            x-kubernetes-validations:
                              - rule: >-
                                  self.mode != 'Terminate' || has(self.certificateRefs) && size(self.certificateRefs) > 0 ||
                                  has(self.options) && size(self.options) > 0
                                message: the mode Terminate needs certificateRefs or options
                            properties:
                              mode: { type: string, enum: [Terminate, Passthrough], default: Terminate }
                              certificateRefs:
                                type: array
                                maxItems: 64
                                items: &secretRef
                                  type: object
                                  required: [name]
                                  properties:
                                    group: &coreGroup
                                      <<: &group
                                        type: string
                                        maxLength: 253
                                        pattern: '^$|^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
                                      default: ""
                                    kind:
                                      <<: &kind
                                        type: string
                                        minLength: 1
                                        maxLength: 63
                                        pattern: "^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$"
                                      default: Secret
                                    name: *name
                                    namespace: &namespace
                                      type: string
                                      minLength: 1
                                      maxLength: 63
                                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                              options: &options
                                type: object
                                maxProperties: 16
                                additionalProperties: { type: string, maxLength: 4096 }
                              frontendValidation: *opaque
                          allowedRoutes:
                            type: object
                            default: { namespaces: { from: Same } }
                            properties:
                              kinds: &routeKinds
                                type: array
                                maxItems: 8
                                items:
                                  type: object
                                  required: [kind]
                                  properties:
                                    group: &gatewayGroup { <<: *group, default: gateway.networking.k8s.io }
                                    kind: *kind
                              namespaces:
                                type: object
                                default: { from: Same }
                                properties:
                                  from: { type: string, enum: [All, Selector, Same], default: Same }
                                  selector:
                                    type: object
                                    properties:
                                      matchLabels: { type: object, additionalProperties: &string { type: string } }
                                      matchExpressions:
                                        type: array
                                        items:
                                          type: object
                                          required: [key, operator]
                                          properties:
                                            key: *string
                                            operator: *string
                                            values: { type: array, items: *string }
                          filters: *opaque
                    addresses:
                      type: array
                      maxItems: 16
                      x-kubernetes-validations:
                        - rule: >-
                            self.all(a, !has(a.value) || !(a.type in ['IPAddress', 'Hostname']) ||
                            self.exists_one(b, a.type == b.type && has(b.value) && a.value == b.value))
                          message: each IP address and hostname may be listed once
                      items:
                        type: object
                        x-kubernetes-validations:
                          - rule: >-
                              self.type != 'Hostname' || !has(self.value) ||
                              self.value.matches(r'^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                            message: the value of a Hostname address must be a DNS name in lower case
                        oneOf:
                          - properties:
                              { type: { enum: [IPAddress] }, value: { anyOf: [{ format: ipv4 }, { format: ipv6 }] } }
                          - properties: { type: { not: { enum: [IPAddress] } } }
                        properties:
                          type:
                            <<: *name
                            default: IPAddress
                            pattern: '^Hostname|IPAddress|NamedAddress|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[A-Za-z0-9\/\-._~%!$&''()*+,;=:]+$'
                          value: { type: string, maxLength: 253 }
                          routability: *string
                    infrastructure:
                      type: object
                      properties:
                        labels:
                          type: object
                          maxProperties: 8
                          additionalProperties:
                            type: string
                            maxLength: 63
                            pattern: "^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$"
                          x-kubernetes-validations: &qualifiedKeys
                            - rule: >-
                                self.all(key, size(key.split('/')[0]) < 253 &&
                                key.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]$'))
                              message: each key must be a name of up to 63 characters, with an optional DNS prefix and a slash
                        annotations: { <<: *options, x-kubernetes-validations: *qualifiedKeys }
                        parametersRef: *opaque
                    allowedListeners: *opaque
                    backendTLS: *opaque
                    defaultScope: *string
                    tls:
                      type: object
                      properties:
                        backend: { type: object, properties: { clientCertificateRef: *secretRef } }
                        frontend:
                          type: object
                          required: [default]
                          properties:
                            default: &frontendTls
                              type: object
                              properties:
                                validation:
                                  type: object
                                  required: [caCertificateRefs]
                                  properties:
                                    caCertificateRefs:
                                      type: array
                                      minItems: 1
                                      maxItems: 16
                                      items:
                                        type: object
                                        required: [group, kind, name]
                                        properties: { group: *group, kind: *kind, name: *name, namespace: *namespace }
                                    mode:
                                      type: string
                                      enum: [AllowValidOnly, AllowInsecureFallback]
                                      default: AllowValidOnly
                            perPort:
                              type: array
                              maxItems: 64
                              x-kubernetes-list-type: map
                              x-kubernetes-list-map-keys: [port]
                              items:
                                { type: object, required: [port, tls], properties: { port: *port, tls: *frontendTls } }
                status:
                  <<: *opaque
                  properties:
                    conditions: *conditions
                    listeners:
                      type: array
                      maxItems: 64
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        <<: *opaque
                        required: [name, attachedRoutes, conditions]
                        properties:
                          name: *dnsName
                          attachedRoutes: { type: integer, format: int32 }
                          supportedKinds: *routeKinds
                          conditions: *conditions
        - { name: v1beta1, served: true, storage: false, subresources: *subresources, schema: *gateway }

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: { name: httproutes.gateway.networking.k8s.io, annotations: *annotations }
    spec:
      group: gateway.networking.k8s.io
      scope: Namespaced
      names: { kind: HTTPRoute, plural: httproutes }
      versions:
        - name: v1
          served: true
          storage: true
          subresources: *subresources
          schema: &httpRoute
            openAPIV3Schema:
              type: object
              required: [spec]
              properties:
                spec:
                  type: object
                  properties:
                    parentRefs:
                      type: array
                      maxItems: 32
                      x-kubernetes-validations:
                        - rule: >-
                            size(self) < 2 || self.all(a, self.exists_one(b,
                            a.name == b.name && a.kind == b.kind && a.group == b.group &&
                            has(a.__namespace__) == has(b.__namespace__) &&
                            (!has(a.__namespace__) || a.__namespace__ == b.__namespace__) &&
                            (has(a.sectionName) != has(b.sectionName) ||
                            (!has(a.sectionName) || a.sectionName == b.sectionName) &&
                            (!has(a.port) || !has(b.port) || a.port == b.port))))
                          message: references to the same parent must each name a different sectionName or port
                      items: &parentRef
                        type: object
                        required: [name]
                        properties:
                          group: *gatewayGroup
                          kind: { <<: *kind, default: Gateway }
                          name: *name
                          namespace: *namespace
                          sectionName: *dnsName
                          port: *port
                    hostnames: { type: array, maxItems: 16, items: *hostname }
                    useDefaultGateways: *string
                    rules:
                      type: array
                      maxItems: 16
                      default: [{ matches: &everyPath [{ path: &rootPath { type: PathPrefix, value: / } }] }]
                      x-kubernetes-validations:
                        - rule: size(self) < 3 || self.map(r, size(r.matches)).sum() <= 128
                          message: a route may have at most 128 matches in all
                      items:
                        type: object
                        x-kubernetes-validations:
                          - rule: >-
                              !has(self.filters) || !has(self.backendRefs) || size(self.backendRefs) == 0 ||
                              self.filters.all(f, !has(f.requestRedirect))
                            message: a rule that redirects takes no backendRefs
                          - rule: >-
                              size(self.matches) == 1 && self.matches[0].path.type == 'PathPrefix' ||
                              (!has(self.filters) || !self.filters.exists(f,
                              has(f.requestRedirect) && has(f.requestRedirect.path) && has(f.requestRedirect.path.replacePrefixMatch) ||
                              has(f.urlRewrite) && has(f.urlRewrite.path) && has(f.urlRewrite.path.replacePrefixMatch))) &&
                              (!has(self.backendRefs) || !self.backendRefs.exists(b, has(b.filters) && b.filters.exists(f,
                              has(f.requestRedirect) && has(f.requestRedirect.path) && has(f.requestRedirect.path.replacePrefixMatch) ||
                              has(f.urlRewrite) && has(f.urlRewrite.path) && has(f.urlRewrite.path.replacePrefixMatch))))
                            message: a rule that uses replacePrefixMatch needs exactly one match, of the type PathPrefix
                        properties:
                          name: *dnsName
                          matches:
                            type: array
                            maxItems: 64
                            default: *everyPath
                            items:
                              type: object
                              properties:
                                path:
                                  type: object
                                  default: *rootPath
                                  properties:
                                    type:
                                      {
                                        type: string,
                                        enum: [Exact, PathPrefix, RegularExpression],
                                        default: PathPrefix,
                                      }
                                    value: { type: string, maxLength: 1024, default: / }
                                  x-kubernetes-validations:
                                    - rule: >-
                                        self.type == 'RegularExpression' ||
                                        self.value.matches(r"^/([-A-Za-z0-9/._~!$&'()*+,;=:@]|%[0-9a-fA-F]{2})*$")
                                      message: a path must start with / and hold only what a URL's path may
                                    - rule: self.type == 'RegularExpression' || !self.value.matches(r'//|%2[fF]|/\.\.?(/|$)')
                                      message: a path must not hold //, %2F, or the segments . and ..
                                headers:
                                  <<: &byName
                                    type: array
                                    maxItems: 16
                                    x-kubernetes-list-type: map
                                    x-kubernetes-list-map-keys: [name]
                                  items:
                                    type: object
                                    required: [name, value]
                                    properties:
                                      type:
                                        &matchType { type: string, enum: [Exact, RegularExpression], default: Exact }
                                      name: &headerName
                                        type: string
                                        minLength: 1
                                        maxLength: 256
                                        pattern: '^[A-Za-z0-9!#$%&''*+\-.^_\x60|~]+$'
                                      value: &headerValue { type: string, minLength: 1, maxLength: 4096 }
                                queryParams:
                                  <<: *byName
                                  items:
                                    type: object
                                    required: [name, value]
                                    properties:
                                      type: *matchType
                                      name: *headerName
                                      value: { type: string, minLength: 1, maxLength: 1024 }
                                method:
                                  { type: string, enum: [GET, HEAD, POST, PUT, DELETE, CONNECT, OPTIONS, TRACE, PATCH] }
                          filters: &filters
                            type: array
                            maxItems: 16
                            x-kubernetes-validations:
                              - rule: size(self.filter(f, f.type in ['RequestRedirect', 'URLRewrite'])) <= 1
                                message: at most one filter may be a RequestRedirect or a URLRewrite
                              - rule: >-
                                  ['RequestHeaderModifier', 'ResponseHeaderModifier', 'CORS'].all(t,
                                  size(self.filter(f, f.type == t)) <= 1)
                                message: RequestHeaderModifier, ResponseHeaderModifier and CORS may each be listed once
                            items:
                              type: object
                              required: [type]
                              x-kubernetes-validations:
                                - rule: has(self.requestHeaderModifier) == (self.type == 'RequestHeaderModifier')
                                  message: set requestHeaderModifier if, and only if, the type is RequestHeaderModifier
                                - rule: has(self.responseHeaderModifier) == (self.type == 'ResponseHeaderModifier')
                                  message: set responseHeaderModifier if, and only if, the type is ResponseHeaderModifier
                                - rule: has(self.requestMirror) == (self.type == 'RequestMirror')
                                  message: set requestMirror if, and only if, the type is RequestMirror
                                - rule: has(self.requestRedirect) == (self.type == 'RequestRedirect')
                                  message: set requestRedirect if, and only if, the type is RequestRedirect
                                - rule: has(self.urlRewrite) == (self.type == 'URLRewrite')
                                  message: set urlRewrite if, and only if, the type is URLRewrite
                                - rule: has(self.extensionRef) == (self.type == 'ExtensionRef')
                                  message: set extensionRef if, and only if, the type is ExtensionRef
                                - rule: has(self.cors) == (self.type == 'CORS')
                                  message: set cors if, and only if, the type is CORS
                                - rule: has(self.externalAuth) == (self.type == 'ExternalAuth')
                                  message: set externalAuth if, and only if, the type is ExternalAuth
                              properties:
                                type:
                                  type: string
                                  enum:
                                    - RequestHeaderModifier
                                    - ResponseHeaderModifier
                                    - RequestMirror
                                    - RequestRedirect
                                    - URLRewrite
                                    - ExtensionRef
                                    - CORS
                                    - ExternalAuth
                                requestHeaderModifier: &headerModifier
                                  type: object
                                  properties:
                                    set: &headers
                                      <<: *byName
                                      items:
                                        type: object
                                        required: [name, value]
                                        properties: { name: *headerName, value: *headerValue }
                                    add: *headers
                                    remove: { type: array, maxItems: 16, x-kubernetes-list-type: set, items: *string }
                                responseHeaderModifier: *headerModifier
                                requestRedirect:
                                  type: object
                                  properties:
                                    scheme: { type: string, enum: [http, https] }
                                    hostname: *dnsName
                                    port: *port
                                    statusCode: { type: integer, enum: [301, 302, 303, 307, 308], default: 302 }
                                    path: &pathModifier
                                      type: object
                                      required: [type]
                                      properties:
                                        type: { type: string, enum: [ReplaceFullPath, ReplacePrefixMatch] }
                                        replaceFullPath: { type: string, maxLength: 1024 }
                                        replacePrefixMatch: { type: string, maxLength: 1024 }
                                      x-kubernetes-validations:
                                        - rule: has(self.replaceFullPath) == (self.type == 'ReplaceFullPath')
                                          message: set replaceFullPath if, and only if, the type is ReplaceFullPath
                                        - rule: has(self.replacePrefixMatch) == (self.type == 'ReplacePrefixMatch')
                                          message: set replacePrefixMatch if, and only if, the type is ReplacePrefixMatch
                                urlRewrite: { type: object, properties: { hostname: *dnsName, path: *pathModifier } }
                                requestMirror:
                                  type: object
                                  required: [backendRef]
                                  x-kubernetes-validations:
                                    - rule: "!has(self.percent) || !has(self.fraction)"
                                      message: set percent or fraction, not both
                                  properties:
                                    backendRef:
                                      type: object
                                      required: [name]
                                      x-kubernetes-validations: &servicePort
                                        - rule: self.group != '' || self.kind != 'Service' || has(self.port)
                                          message: a reference to a Service needs a port
                                      properties: &backendFields
                                        group: *coreGroup
                                        kind: { <<: *kind, default: Service }
                                        name: *name
                                        namespace: *namespace
                                        port: *port
                                    percent: { type: integer, format: int32, minimum: 0, maximum: 100 }
                                    fraction:
                                      type: object
                                      required: [numerator]
                                      properties:
                                        numerator: { type: integer, format: int32, minimum: 0 }
                                        denominator: { type: integer, format: int32, minimum: 1, default: 100 }
                                      x-kubernetes-validations:
                                        - rule: self.numerator <= self.denominator
                                          message: the numerator must not exceed the denominator
                                extensionRef: &localRef
                                  type: object
                                  required: [group, kind, name]
                                  properties: { group: *group, kind: *kind, name: *name }
                                # As in the standard channel. Its experimental forerunners also took origins that no page has.
                                cors:
                                  type: object
                                  properties:
                                    allowOrigins:
                                      type: array
                                      maxItems: 64
                                      x-kubernetes-list-type: set
                                      x-kubernetes-validations: &loneWildcard
                                        - rule: "!('*' in self) || size(self) == 1"
                                          message: a list with "*" may have no other entry
                                      items:
                                        <<: *name
                                        pattern: '^(\*|https?://(\*|(\*\.)?([-a-zA-Z0-9]+\.)*[-a-zA-Z0-9]+)(:[0-9]{1,5})?)$'
                                    allowMethods:
                                      type: array
                                      maxItems: 9
                                      x-kubernetes-list-type: set
                                      x-kubernetes-validations: *loneWildcard
                                      items:
                                        type: string
                                        enum: [GET, HEAD, POST, PUT, DELETE, CONNECT, OPTIONS, TRACE, PATCH, "*"]
                                    exposeHeaders:
                                      &headerNames {
                                        type: array,
                                        maxItems: 64,
                                        x-kubernetes-list-type: set,
                                        items: *headerName,
                                      }
                                    allowHeaders: { <<: *headerNames, x-kubernetes-validations: *loneWildcard }
                                    allowCredentials: { type: boolean }
                                    maxAge: { type: integer, format: int32, minimum: 1, default: 5 }
                                externalAuth: *opaque
                          backendRefs:
                            type: array
                            maxItems: 16
                            items:
                              type: object
                              required: [name]
                              x-kubernetes-validations: *servicePort
                              properties:
                                <<: *backendFields
                                weight: { type: integer, format: int32, minimum: 0, maximum: 1000000, default: 1 }
                                filters: *filters
                          timeouts:
                            type: object
                            properties:
                              request: &duration { type: string, pattern: "^([0-9]{1,5}(h|m|s|ms)){1,4}$" }
                              backendRequest: *duration
                            x-kubernetes-validations:
                              - rule: >-
                                  !has(self.request) || !has(self.backendRequest) || duration(self.request) == duration('0s') ||
                                  duration(self.backendRequest) <= duration(self.request)
                                message: backendRequest must not be longer than request
                          retry:
                            type: object
                            properties:
                              codes: { type: array, items: { type: integer, minimum: 400, maximum: 599 } }
                              attempts: { type: integer }
                              backoff: *duration
                          sessionPersistence: *opaque
                status:
                  <<: *opaque
                  required: [parents]
                  properties:
                    parents:
                      type: array
                      maxItems: 32
                      items:
                        type: object
                        required: [parentRef, controllerName, conditions]
                        properties: { parentRef: *parentRef, controllerName: *controllerName, conditions: *conditions }
        - { name: v1beta1, served: true, storage: false, subresources: *subresources, schema: *httpRoute }

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: { name: referencegrants.gateway.networking.k8s.io, annotations: *annotations }
    spec:
      group: gateway.networking.k8s.io
      scope: Namespaced
      names: { kind: ReferenceGrant, plural: referencegrants, shortNames: [refgrant] }
      versions:
        - name: v1
          served: true
          storage: false
          schema: &referenceGrant
            openAPIV3Schema:
              type: object
              required: [spec]
              properties:
                spec:
                  type: object
                  required: [from, to]
                  properties:
                    from:
                      type: array
                      minItems: 1
                      maxItems: 16
                      items:
                        type: object
                        required: [group, kind, namespace]
                        properties: { group: *group, kind: *kind, namespace: *namespace }
                    to: { type: array, minItems: 1, maxItems: 16, items: { <<: *localRef, required: [group, kind] } }
        - { name: v1beta1, served: true, storage: true, schema: *referenceGrant }

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: { name: backendtlspolicies.gateway.networking.k8s.io, annotations: *annotations }
    spec:
      group: gateway.networking.k8s.io
      scope: Namespaced
      names: { kind: BackendTLSPolicy, plural: backendtlspolicies, shortNames: [btlspolicy] }
      versions:
        - name: v1
          served: true
          storage: true
          subresources: *subresources
          schema: &backendTLSPolicy
            openAPIV3Schema:
              type: object
              required: [spec]
              properties:
                spec:
                  type: object
                  required: [targetRefs, validation]
                  properties:
                    targetRefs:
                      type: array
                      minItems: 1
                      maxItems: 16
                      x-kubernetes-validations:
                        - rule: >-
                            self.all(a, self.exists_one(b, a.name == b.name && a.kind == b.kind && a.group == b.group &&
                            (!has(a.sectionName) || !has(b.sectionName) || a.sectionName == b.sectionName)))
                          message: references to the same target must each name a different sectionName
                      items:
                        type: object
                        required: [group, kind, name]
                        properties: { group: *group, kind: *kind, name: *name, sectionName: *dnsName }
                    validation:
                      type: object
                      required: [hostname]
                      x-kubernetes-validations:
                        - rule: (has(self.caCertificateRefs) && size(self.caCertificateRefs) > 0) != has(self.wellKnownCACertificates)
                          message: set either caCertificateRefs or wellKnownCACertificates
                      properties:
                        hostname: *dnsName
                        caCertificateRefs: { type: array, maxItems: 8, items: *localRef }
                        wellKnownCACertificates:
                          <<: *name
                          pattern: '^(System|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9])$'
                        subjectAltNames:
                          type: array
                          maxItems: 5
                          items:
                            type: object
                            required: [type]
                            properties:
                              type: { type: string, enum: [Hostname, URI] }
                              hostname: *hostname
                              uri: { <<: *name, pattern: "^[^:/?#]+://" }
                            x-kubernetes-validations:
                              - rule: has(self.hostname) == (self.type == 'Hostname')
                                message: set hostname if, and only if, the type is Hostname
                              - rule: has(self.uri) == (self.type == 'URI')
                                message: set uri if, and only if, the type is URI
                    options: *options
                status:
                  <<: *opaque
                  required: [ancestors]
                  properties:
                    ancestors:
                      type: array
                      maxItems: 16
                      items:
                        type: object
                        required: [ancestorRef, controllerName, conditions]
                        properties:
                          { ancestorRef: *parentRef, controllerName: *controllerName, conditions: *conditions }
        - { name: v1alpha3, served: true, storage: false, subresources: *subresources, schema: *backendTLSPolicy }
