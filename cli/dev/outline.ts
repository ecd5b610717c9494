import type { App } from '../../shared/definition/app.ts'

/** The names in an app that the main process of `txyard dev` needs, since it never loads the app. */
export interface AppOutline {
  pipelines: string[]
  nodeGroups: string[]
  webhooks: string[]
}

export function getAppOutline(app: App): AppOutline {
  return {
    pipelines: [...app.pipelines.values()].filter((pipeline) => pipeline.startable).map((pipeline) => pipeline.name),
    nodeGroups: [...app.nodeGroups],
    webhooks: [...app.webhooks.keys()],
  }
}
