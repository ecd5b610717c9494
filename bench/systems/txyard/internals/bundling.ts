// The CDK construct's bundler. It loads aws-cdk-lib, so import this module only on demand.
export { createBundle as bundleSource, bundleHandler } from '../../../../dist/infra/bundling/bundles.js'
export { compileApp } from '../../../../dist/infra/bundling/compile-app.js'
