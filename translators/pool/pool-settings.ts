/** What the picker knows of one pool. */
export interface PoolSettings {
  id: string;
}
