# The shipped overlay, and the one choice that it leaves to the operator: which addresses a Gateway may ask for.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../fixtures/service-per-gateway
patches:
  - target: { kind: Deployment, name: envoy-backends }
    # The range holds STATIC_ADDRESS of load-balancer.ts.
    patch: |
      - { op: add, path: /spec/template/spec/initContainers/0/args/-, value: --allow-gateway-address=127.2.0.0/16 }
