/** Another seed, or more rounds than CI's, come from the environment. */
export const SEED = Number(process.env.MILLRACE_SEED ?? 1);
export const rounds = (usual: number) => Number(process.env.MILLRACE_ROUNDS ?? usual);
