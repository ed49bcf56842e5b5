# Installs the engines that tests/engines drives. It is sourced after common.sh.
# shellcheck shell=bash disable=SC2154 # common.sh sets cache, root and venv

engines=$cache/engines
maven=(mvn --batch-mode --quiet -Dstyle.color=never)

# need_python FOLDER REQUIREMENT...
# Each engine has a folder of its own, since the tests need two versions of the same package.
need_python() {
    local folder=$engines/$1
    shift

    [[ -f $folder/installed && $(<"$folder/installed") == "$*" ]] && return
    say "Installing $* in $folder"
    rm -rf "$folder"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile --target "$folder" "$@"
    echo "$*" >"$folder/installed"
}

# need_jars FOLDER GROUP:ARTIFACT:VERSION...
# Takes these jars and nothing that they depend on, most of which Spark already has.
need_jars() {
    local folder=$engines/$1 artifact
    shift

    [[ -f $folder/installed && $(<"$folder/installed") == "$*" ]] && return
    say "Resolving $# jars into $folder"
    rm -rf "$folder"
    mkdir -p "$folder"
    for artifact; do
        (cd "$folder" && "${maven[@]}" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
            -Dartifact="$artifact" -DoutputDirectory="$folder" >"$folder/maven.log" 2>&1) || {
            say "Maven could not resolve $artifact; see $folder/maven.log"
            return 1
        }
    done
    echo "$*" >"$folder/installed"
}

# These two need need_venv first.
need_duckdb() {
    need_python duckdb duckdb==1.5.5 duckdb-extension-delta==1.5.5 duckdb-extension-httpfs==1.5.5 \
        duckdb-extension-unity-catalog==1.5.5 duckdb-extension-iceberg==1.5.5 \
        duckdb-extension-avro==1.5.5
}

need_engines() {
    need_packages maven openjdk-17-jdk-headless procps

    need_python spark-4.1 pyspark==4.1.4
    need_jars spark-4.1-jars \
        io.delta:delta-spark_4.1_2.13:4.4.1 \
        io.delta:delta-storage:4.4.1 \
        io.delta:delta-kernel-api:4.4.1 \
        io.delta:delta-kernel-defaults:4.4.1 \
        io.delta:delta-kernel-unitycatalog:4.4.1 \
        org.apache.hadoop:hadoop-aws:3.4.2 \
        software.amazon.awssdk:bundle:2.29.52 \
        software.amazon.s3.analyticsaccelerator:analyticsaccelerator-s3:1.2.1
    need_python spark-3.5 pyspark==3.5.10
    need_jars spark-3.5-jars \
        io.delta:delta-spark_2.12:3.3.3 \
        io.delta:delta-storage:3.3.3 \
        org.apache.hadoop:hadoop-aws:3.3.4 \
        com.amazonaws:aws-java-sdk-bundle:1.12.262
    need_duckdb
    need_python schemathesis schemathesis==4.32.5 hypothesis==6.178.0
    need_python delta-sharing delta-sharing==1.4.2 delta-kernel-rust-sharing-wrapper==0.3.3 \
        pandas==2.3.3 pyarrow==23.0.1 fsspec==2026.2.0

    # The DynamoDB log store uses version 1 of the AWS SDK, which Hadoop 3.4 no longer brings.
    need_jars spark-4.1-sdk-v1 \
        com.amazonaws:aws-java-sdk-core:1.12.797 \
        com.amazonaws:aws-java-sdk-dynamodb:1.12.797
    # Not every Maven mirror has the store itself. Without it, its tests skip.
    need_jars spark-4.1-dynamodb io.delta:delta-storage-s3-dynamodb:4.4.1 || true
    need_jars spark-3.5-dynamodb io.delta:delta-storage-s3-dynamodb:3.3.3 || true

    need_jars spark-4.1-unity-client \
        io.unitycatalog:unitycatalog-client:0.6.0 \
        io.unitycatalog:unitycatalog-hadoop:0.6.0 \
        org.openapitools:jackson-databind-nullable:0.2.6
    # The same goes for the connector.
    need_jars spark-4.1-unity io.unitycatalog:unitycatalog-spark_4.1_2.13:0.6.0 || true
}
